project(
  'fastsvm',
  'c',
  'cython',
  meson_version: '>=1.10',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

subdir('src')
install_subdir('fastsvm', install_dir: py.get_install_dir(), exclude_directories: ['__pycache__'])
