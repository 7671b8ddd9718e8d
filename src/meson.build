fs = import('fs')

# No fused multiply-add but those that are spelled out: see simd/vector.h.
add_project_arguments('-ffp-contract=off', '-fno-math-errno', language: 'c')
add_project_arguments('-Werror=switch', language: 'c')  # so that no metric or shape is left out
if host_machine.system() == 'windows'
  add_project_arguments('-D_USE_MATH_DEFINES', language: 'c')
  if meson.get_compiler('c').get_id() == 'gcc'
    # gcc aligns Windows' stack to 16 bytes only, yet spills wider vectors there (its bug 54412).
    add_project_arguments('-Wa,-muse-unaligned-vector-move', language: 'c')
    add_project_link_arguments('-static', language: 'c')  # Python does not look for DLLs on PATH
  endif
endif
subdir('simd')

extension = {'include_directories': ['simd', 'runtime'], 'limited_api': '3.11', 'install': true}

# Cython's support for memoryviews is most of a module's C, so it is compiled once for them all.
py.extension_module(
  'cython_support',
  custom_target(
    output: 'cython_support.c',
    command: [py, '-m', 'cython', '-3', '--generate-shared', '@OUTPUT@'],
  ),
  subdir: 'fastsvm/_core',
  kwargs: extension,
)

cython_args = [
  '-3',
  '--fast-fail',
  '--shared=fastsvm._core.cython_support',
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
    'bounded_sums', 'byte_kernel', 'byte_rows',
    'column_split', 'expansion', 'formula_kernel', 'inverted_index', 'kernel',
    'fingerprints', 'function_kernel', 'row_copies', 'survey', 'table_kernel',
    'linear_sums', 'matrices', 'moments', 'pair_kernel', 'points', 'symmetric_sums',
    'tabulation', 'gauss_grid', 'gauss_transform',
  ],
  'linear': [
    'cholesky', 'design_matrix', 'dual_descent', 'lasso', 'linear_method', 'linear_problem',
    'losses', 'momentum', 'newton', 'newton_system', 'proximal_newton', 'usual_sizes',
  ],
  'predict': ['few_rows', 'platt', 'shapley', 'voting'],
  'smo': [
    'certificate', 'decomposition', 'feasibility', 'kernel_operator', 'shrinking', 'solver',
    'status', 'steps', 'subproblem', 'tolerance', 'working_set',
  ],
  'operators': [
    'block_copy', 'callback', 'gauss', 'kernel_rows', 'mirroring', 'pair', 'row_cache', 'row_pass',
    'tiles', 'triangle',
  ],
  'strategies': ['extrapolation', 'folds', 'gathering', 'sweep_order', 'sweeps', 'warm_start'],
  'solve': ['batch'],
}
dependencies = {'loops': vector_loops}

declarations = []
foreach folder, names : modules
  package = 'fastsvm/_core' / folder
  sources = []
  outputs = []
  foreach name : names
    if fs.exists(folder / name + '.pxd')
      declarations += folder / name + '.pxd'
      # Cython finds a cimported module by its package path.
      configure_file(input: declarations[-1], output: '@PLAINNAME@', build_subdir: package, copy: true)
    endif
    if fs.exists(folder / name + '.pyx')  # otherwise it has only inline functions
      sources += folder / name + '.pyx'
      outputs += name + '.c'
    endif
  endforeach

  translated = custom_target(
    input: sources,
    output: outputs,
    command: [py, run_cython, f'fastsvm._core.@folder@', '@OUTDIR@', '@INPUT@', '--', cython_args],
    depend_files: declarations,
  )
  foreach c_file : translated.to_list()
    name = fs.stem(c_file)
    py.extension_module(
      name, c_file, dependencies: dependencies.get(name, []), subdir: package, kwargs: extension,
    )
  endforeach
endforeach
