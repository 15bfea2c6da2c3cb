# Between the critic's bias at λ = 0 and the return's variance at λ = 1, where is learning fastest?
defaults: [_short_cartpole, _self_]

algo: reinforce
estimator: gae
total_steps: 15_000
algo.value_lr: 0.01
arms:
  lambda_0: {estimator.lam: 0.0, algo.lr: 0.01}
  lambda_0.5: {estimator.lam: 0.5, algo.lr: 0.02}
  lambda_0.9: {estimator.lam: 0.9, algo.lr: 0.04}
  lambda_1: {estimator.lam: 1.0, algo.lr: 0.04}
