// The framework, and the extras if they were built.
#pragma once

#include <tarn/framework.hpp>

#if __has_include(<tarn/extras.hpp>)
#include <tarn/extras.hpp>
#endif
