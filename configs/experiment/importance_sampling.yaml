# Does reusing each batch by importance sampling save env steps, and with which weights?
defaults: [_short_cartpole, _self_]

algo: offpolicy_pg
estimator: value_baseline
total_steps: 6000
algo.epochs: 8
algo.value_lr: 0.01
arms:
  no_reuse: {algo.epochs: 1, algo.lr: 0.04}
  step: {algo.importance: step, algo.lr: 0.01}
  trajectory: {algo.importance: trajectory, algo.lr: 0.02}
  per_decision: {algo.importance: per_decision, algo.lr: 0.02}
