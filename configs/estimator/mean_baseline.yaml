# The episode's return less the other episodes' mean.
defaults: [_base, _self_]

name: mean_baseline
target: trajectory
baseline: mean
