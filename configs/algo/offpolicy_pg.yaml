# @package _global_
# The policy gradient from older policies' episodes, by importance sampling.
defaults: [_on_policy, _episodes, _critic_fit, _self_]

default_estimator: value_baseline
total_steps: 200_000
algo:
  name: offpolicy_pg
  epochs: 4
  importance: step  # which ratios π/π_old weight a step: its own (step, biased), its whole episode's (trajectory), or each reward's own (per_decision)
  max_weight: null  # importance weights are clipped to this, for less variance and some bias; null for no limit
  entropy_weight: 0.0
