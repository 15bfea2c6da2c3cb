# Convolutions sized to the image, then fully connected layers.
name: cnn
hidden: [128]
activation: relu
rms_norm: false
