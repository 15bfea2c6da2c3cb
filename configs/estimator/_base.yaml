target: reward_to_go  # what an action is credited with: trajectory, reward_to_go, td, n_step or gae
baseline: value  # what is subtracted: none, mean, optimal, optimal_per_parameter or value
normalize: false  # give each batch's advantages mean 0 and variance 1
value_target: lambda  # what the critic is fitted to: monte_carlo, td or lambda
n: 5  # rewards in the n_step target
lam: 0.95  # λ of the gae target and the lambda value target
leave_one_out: true  # keep an episode's own data out of its mean or optimal baseline, which keeps the gradient unbiased
discount_gradient: false  # weight step t by γ^t, as the exact gradient of the discounted return does
