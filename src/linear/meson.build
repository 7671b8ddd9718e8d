foreach name : ['coordinate_sweeps', 'sparse_rows']
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: cython_args + ['--module-name', 'fastsvm._core.' + name],
    include_directories: '..',
    limited_api: '3.11',
    subdir: 'fastsvm/_core',
    install: true,
  )
endforeach
