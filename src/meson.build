fs = import('fs')

# No fused multiply-add but those that are spelled out: see simd/vector.h.
add_project_arguments('-ffp-contract=off', '-fno-math-errno', language: 'c')
openmp = dependency('openmp', required: get_option('openmp'))
subdir('simd')

cython_args = [
  '-Xboundscheck=False',
  '-Xwraparound=False',
  '-Xcdivision=True',
  '-Xinitializedcheck=False',
  '-I', meson.current_build_dir(),
]

modules = [
  'arena', 'bounded_product', 'certificate', 'column_split', 'crew', 'expansion', 'formula_kernel',
  'inverted_index', 'kernel', 'kernel_rows', 'level', 'linear_product', 'loops', 'matrices',
  'moments', 'momentum', 'platt', 'points', 'rounds', 'row_cache', 'shrinking', 'solver', 'start',
  'steps', 'tabulation', 'voting', 'working_set',
]
dependencies = {'crew': openmp, 'loops': vector_loops}

foreach module : modules
  if fs.exists(module + '.pxd')
    # Cython finds a cimported module by its package path.
    configure_file(input: module + '.pxd', output: '@PLAINNAME@', build_subdir: 'fastsvm/_core', copy: true)
  endif
  py.extension_module(
    module,
    module + '.pyx',
    cython_args: cython_args + ['--module-name', 'fastsvm._core.' + module],
    dependencies: dependencies.get(module, []),
    limited_api: '3.11',
    install: true,
    subdir: 'fastsvm/_core',
  )
endforeach

subdir('linear')
