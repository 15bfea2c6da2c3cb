# From the same episodes, which targets give the more accurate V: whole returns, or one reward and the critic?
algo: policy_evaluation
env: cliff_walking
network: linear
total_steps: 10_000
algo.gamma: 0.9
algo.optimizer: sgd
algo.steps_per_batch: 400
env.num_envs: 2
env.normalize_rewards: false
eval:
  every: 400
  episodes: 1  # the policy never changes; an evaluation is for the exact error
compare:
  metric: exact/value_error
arms:
  monte_carlo: {estimator.value_target: monte_carlo, algo.lr: 0.3}
  td: {estimator.value_target: td, algo.lr: 0.3}
hydra:
  sweeper:
    params:
      seed: range(12)
