# When env steps are scarce, does planning through a learned model need fewer of them than a model-free learner?
env: pendulum
total_steps: 3000
algo.warmup_steps: 400
eval:
  every: 500
arms:
  mpc: {algo: mpc}
  sac: {algo: sac, algo.updates_per_train: 4}
compare:
  stat: auc
hydra:
  sweeper:
    params:
      seed: range(5)
