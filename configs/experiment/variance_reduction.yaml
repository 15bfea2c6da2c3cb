# Does a policy gradient with less variance learn faster?
defaults: [_short_cartpole, _self_]

algo: reinforce
total_steps: 20_000
arms:
  vanilla: {estimator: vanilla, algo.lr: 0.02}
  reward_to_go: {estimator: reward_to_go, algo.lr: 0.02}
  mean_baseline: {estimator: mean_baseline, algo.lr: 0.04}
  optimal_baseline: {estimator: optimal_baseline, algo.lr: 0.02}
  value_baseline: {estimator: value_baseline, algo.lr: 0.02, algo.value_lr: 0.01}
