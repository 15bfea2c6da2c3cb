# @package _global_
# Exact evaluation and greedy improvement on a transition table, until the policy is stable.
total_steps: 200
algo:
  name: policy_iteration
  gamma: 0.99
eval:
  every: 1
