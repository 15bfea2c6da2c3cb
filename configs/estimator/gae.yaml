# Generalised advantage estimation: the λ-weighted mix of n-step estimates.
defaults: [_base, _self_]

name: gae
target: gae
