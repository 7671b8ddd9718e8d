linear_modules = [
  'cholesky', 'design_matrix', 'dual_descent', 'lasso', 'linear_method', 'linear_problem',
  'losses', 'newton', 'newton_system', 'proximal_newton', 'work_meter',
]

configure_file(input: 'extrapolation.pxd', output: '@PLAINNAME@', build_subdir: 'fastsvm/_core', copy: true)

foreach name : linear_modules
  if fs.exists(name + '.pxd')
    configure_file(input: name + '.pxd', output: '@PLAINNAME@', build_subdir: 'fastsvm/_core', copy: true)
  endif
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: cython_args + ['-I', meson.current_build_dir(), '--module-name', 'fastsvm._core.' + name],
    include_directories: '..',
    limited_api: '3.11',
    subdir: 'fastsvm/_core',
    install: true,
  )
endforeach
