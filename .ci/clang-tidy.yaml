Checks: >
  -*, clang-diagnostic-*, bugprone-*, performance-*, llvm-*,
  -bugprone-easily-swappable-parameters, -bugprone-narrowing-conversions, -bugprone-unchecked-optional-access,
  -bugprone-implicit-widening-of-multiplication-result,
  -llvm-header-guard, -llvm-prefer-static-over-anonymous-namespace, -performance-no-int-to-ptr
WarningsAsErrors: "*"
HeaderFilterRegex: worker/
