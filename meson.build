project('fastsvm', meson_version: '>=1.10', default_options: ['buildtype=release', 'c_std=gnu11'])

# The vector loops are written with the vector types of gcc and clang, which MSVC lacks. clang-cl
# has them, but ignores the options that fix how they round.
has_compiler = add_languages('c', native: false, required: false)
if not has_compiler or meson.get_compiler('c').get_argument_syntax() != 'gcc'
  advice = {
    'windows': 'MSVC and clang-cl cannot build it. Install MinGW-w64, put its bin '
      + 'folder on PATH, and set the environment variable CC to gcc. Or install a wheel.',
    'darwin': 'To get clang, run: xcode-select --install',
  }.get(host_machine.system(), 'Install one, or name it in the environment variable CC.')
  error('fastsvm needs gcc or clang.', advice, 'See docs/installing.md.')
endif

py = import('python').find_installation(pure: false)
if py.get_variable('Py_GIL_DISABLED', 0) == 1 and get_option('python.allow_limited_api')
  error(
    'fastsvm is built for the stable ABI, which free-threaded Python lacks. To build it for this',
    'Python alone, give pip the option -Csetup-args=-Dpython.allow_limited_api=false',
  )
endif
run_cython = files('tools/run_cython.py')

subdir('src')
install_subdir(
  'fastsvm',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__'],
)
