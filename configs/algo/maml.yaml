# @package _global_
# Model-agnostic meta-learning: weights from which a policy-gradient step solves any task in algo.tasks.
defaults: [_on_policy, _self_]

default_estimator: reward_to_go
total_steps: 1_000_000
algo:
  name: maml
  lr: 3e-3
  lr_schedule: linear
  tasks: {}  # the family of tasks, as algo.tasks.KEY=[LOW,HIGH] for each of the env's kwargs that varies
  start: maml  # how the start is learned: maml, or the controls joint (on all tasks at once) and random (not at all)
  tasks_per_batch: 4  # tasks that each update of the start averages over
  episodes_per_batch: 10
  adapt_steps: 1  # plain policy-gradient steps of an adaptation to one task, each on a fresh batch
  adapt_lr: 1.0  # the step size of an adaptation
  eval_tasks: 10  # held-out tasks in each evaluation, which plays eval.episodes on each, before and after adapting
estimator:
  baseline: mean
  normalize: true
env:
  num_envs: 10
