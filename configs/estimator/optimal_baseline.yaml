# The episode's return less the constant that minimises the variance.
defaults: [_base, _self_]

name: optimal_baseline
target: trajectory
baseline: optimal
