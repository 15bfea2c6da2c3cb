# On the same batches and estimator, does the natural gradient beat the plain one?
defaults: [_short_cartpole, _self_]

estimator: value_baseline
total_steps: 10_000
algo.episodes_per_batch: 8
algo.value_lr: 0.01
arms:
  sgd: {algo: reinforce, algo.optimizer: sgd, algo.lr: 0.003}
  adam: {algo: reinforce, algo.lr: 0.04}
  npg: {algo: npg, algo.max_kl: 0.05}
  trpo: {algo: trpo, algo.max_kl: 0.05}
