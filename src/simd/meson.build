instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2', '-mfma'],
    'avx512': ['-mavx512f', '-mavx512dq', '-mfma'],
  }
endif

tables = []
foreach name, flags : instruction_sets
  foreach bits : ['32', '64']
    table = f'loops_@name@_@bits@'
    tables += static_library(
      table,
      'loops.c',
      c_args: flags + [f'-DBITS=@bits@', f'-DTABLE=@table@'],
      gnu_symbol_visibility: 'hidden',
    )
  endforeach
endforeach

vector_loops = declare_dependency(sources: files('dispatch.c'), link_with: tables)
