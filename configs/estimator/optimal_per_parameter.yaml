# The episode's return less the constant that minimises each parameter's own variance.
defaults: [_base, _self_]

name: optimal_per_parameter
target: trajectory
baseline: optimal_per_parameter
