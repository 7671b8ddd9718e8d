fs = import('fs')

# No fused multiply-add but those that are spelled out: see simd/vector.h.
add_project_arguments('-ffp-contract=off', '-fno-math-errno', language: 'c')
subdir('simd')

cython_args = [
  '-Xboundscheck=False',
  '-Xwraparound=False',
  '-Xcdivision=True',
  '-Xinitializedcheck=False',
  '-I', meson.current_build_dir(),
]

# src/FOLDER/NAME.pyx becomes fastsvm._core.FOLDER.NAME. A folder uses only those listed before it.
modules = {
  'simd': ['loops'],
  'runtime': ['arena', 'helper_threads', 'thread_team', 'work_meter'],
  'kernels': [
    'bounded_sums', 'column_split', 'expansion', 'formula_kernel', 'inverted_index', 'kernel',
    'linear_sums', 'matrices', 'moments', 'points', 'tabulation',
  ],
  'linear': [
    'cholesky', 'design_matrix', 'dual_descent', 'lasso', 'linear_method', 'linear_problem',
    'losses', 'momentum', 'newton', 'newton_system', 'proximal_newton',
  ],
  'predict': ['few_rows', 'platt', 'voting'],
  'smo': [
    'certificate', 'cross_validation', 'decomposition', 'extrapolation', 'feasibility',
    'kernel_product', 'kernel_rows', 'row_cache', 'shrinking', 'solver', 'status', 'steps',
    'subproblem', 'warm_start', 'working_set',
  ],
}
dependencies = {'loops': vector_loops}

foreach folder, names : modules
  package = 'fastsvm/_core' / folder
  foreach name : names
    if fs.exists(folder / name + '.pxd')
      # Cython finds a cimported module by its package path.
      configure_file(input: folder / name + '.pxd', output: '@PLAINNAME@', build_subdir: package, copy: true)
    endif
    if not fs.exists(folder / name + '.pyx')
      continue  # it has only inline functions
    endif
    py.extension_module(
      name,
      folder / name + '.pyx',
      cython_args: cython_args + ['--module-name', f'fastsvm._core.@folder@.@name@'],
      dependencies: dependencies.get(name, []),
      include_directories: ['simd', 'runtime'],
      limited_api: '3.11',
      install: true,
      subdir: package,
    )
  endforeach
endforeach
