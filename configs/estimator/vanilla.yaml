# The whole episode's return at every step.
defaults: [_base, _self_]

name: vanilla
target: trajectory
baseline: none
