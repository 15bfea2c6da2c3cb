# n rewards and then the critic, less V(s).
defaults: [_base, _self_]

name: n_step
target: n_step
