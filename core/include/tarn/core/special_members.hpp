// Copying and destroying a class with many members takes much code. These have the library compile that once, and not
// each file that uses the class.
#pragma once

// Assigning to a module can throw.
// NOLINTBEGIN(bugprone-macro-parentheses,performance-noexcept-move-constructor)
#define TARN_DECLARE_SPECIAL_MEMBERS(Class) \
  Class(const Class&);                      \
  Class(Class&&) noexcept;                  \
  Class& operator=(const Class&);           \
  Class& operator=(Class&&);                \
  ~Class()

#define TARN_DEFINE_SPECIAL_MEMBERS(Class)         \
  Class::Class(const Class&) = default;            \
  Class::Class(Class&&) noexcept = default;        \
  Class& Class::operator=(const Class&) = default; \
  Class& Class::operator=(Class&&) = default;      \
  Class::~Class() = default
// NOLINTEND(bugprone-macro-parentheses,performance-noexcept-move-constructor)
