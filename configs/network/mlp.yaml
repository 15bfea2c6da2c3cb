# Fully connected layers.
name: mlp
hidden: [64, 64]  # the widths of the fully connected layers
activation: tanh  # tanh, relu, elu, silu or gelu
rms_norm: false  # divide each fully connected layer's outputs by their root mean square, before the activation
