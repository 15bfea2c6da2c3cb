# The one-step error r + γV(s′) − V(s).
defaults: [_base, _self_]

name: td
target: td
value_target: td
