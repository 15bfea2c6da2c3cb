# The reward to go less a fitted V(s).
defaults: [_base, _self_]

name: value_baseline
value_target: monte_carlo
