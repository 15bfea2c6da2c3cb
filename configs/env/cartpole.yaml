# Balance a pole on a cart
id: CartPole-v1
