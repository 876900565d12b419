# The part of ./run that checks a student's work. Usage: ./run exercise NAME [--solution [FOLDER]]
course=$root/examples/course
steps='tensor broadcasting tape modules optimizer convolution pooling batch_norm training kernel'
name=${1:-}
if [[ " $steps fashion race " == *" $name "* ]]; then
  file=$name.cpp
elif [[ -f $course/exercises/$name.hpp ]]; then
  file=$name.hpp
else
  echo "run: name a step of pond: $steps, and then fashion and race" >&2
  echo "or one of the other exercises:" $(basename -s .hpp "$course"/exercises/*.hpp) >&2
  exit 2
fi

mkdir -p "$answers"
for starter in "$course"/exercises/*; do
  [[ -f $answers/${starter##*/} ]] || cp "$starter" "$answers/"
done

if [[ ${2:-} == --solution ]]; then
  solution=${3:-$course/solutions}/$file
  if [[ ! -f $solution ]]; then
    echo "run: there is no $solution. If your lecturer has given you $file, name its folder after --solution." >&2
    exit 2
  fi
  attempt=1
  while [[ -e $answers/$file.attempt-$attempt ]]; do attempt=$((attempt + 1)); done
  cp "$answers/$file" "$answers/$file.attempt-$attempt"
  cp "$solution" "$answers/$file"
  echo "Took the solution. Your own work is kept as $file.attempt-$attempt."
elif (($# > 1)); then
  echo "run: after the name there can only be --solution" >&2
  exit 2
fi

[[ ! -f $answers/$file ]] || echo "Checking ${answers#"$root"/}/$file, which is yours to edit."
[[ $name != fashion || -n ${FASHION_MNIST:-} ]] || install_packages dataset-fashion-mnist
if [[ $file == *.cpp ]]; then
  build_program pond pond
  # Each of pond's ops allocates. This has glibc keep freed memory, which saves a third of the time of training.
  export MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=1073741824
  exec "$build/bin/pond" "$name"
fi
build_program program "checks/main.cpp;checks/$name.cpp" # Relative, as MSYS2 would not convert a list of paths.
exec "$build/bin/program" "$name"
