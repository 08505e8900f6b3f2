name: lib
metrics: {time: {pattern: 'seconds (\S+)'}}
benchmarks:
  - {name: solve, command: [sh, program.sh, solve], rounds: 1, warmup: 0}
  - {name: sort, command: [sh, program.sh, sort], rounds: 1, warmup: 0}
