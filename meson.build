project(
  'fastsvm',
  'c',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)
run_cython = files('tools/run_cython.py')

subdir('src')
install_subdir('fastsvm', install_dir: py.get_install_dir(), exclude_directories: ['__pycache__'])
