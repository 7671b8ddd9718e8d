cython_args = [
  '-Xboundscheck=False',
  '-Xwraparound=False',
  '-Xcdivision=True',
  '-Xinitializedcheck=False',
]

subdir('linear')
