"""The figures of Jones et al. (2020), in percent, for SST-2, MRPC, QQP, MNLI, QNLI and RTE. Means are as printed."""

PUBLISHED = {
    ("plain", "clean"): (93.8, 87.7, 91.2, 84.3, 88.9, 71.1, 86.2),
    ("plain", "attack"): (8.4, 10.8, 18.8, 0.3, 0.8, 1.4, 6.9),
    ("plain", "permutation_attack"): (28.1, 15.9, 33.0, 4.9, 6.2, 5.8, 15.7),
    ("augmentation", "clean"): (93.2, 87.1, 90.9, 84.0, 88.5, 69.3, 85.5),
    ("augmentation", "attack"): (11.3, 4.4, 22.7, 6.6, 6.6, 7.6, 9.9),
    ("scrnn", "clean"): (90.6, 82.4, 87.4, 78.5, 80.3, 59.6, 79.8),
    ("scrnn", "attack"): (51.3, 41.9, 58.9, 21.5, 34.0, 23.1, 38.5),
    ("components", "clean"): (80.6, 79.9, 84.2, 65.7, 73.3, 52.7, 72.7),
    ("components", "attack"): (80.2, 79.4, 82.7, 62.3, 71.4, 47.7, 70.3),
    ("components", "certified"): (80.1, 79.4, 82.1, 61.4, 70.5, 46.6, 69.7),
    ("components", "one encoding"): (86.9, 71.6, 72.7, 45.3, 54.6, 40.4, 61.9),
    ("agglomerative", "clean"): (84.6, 83.8, 85.2, 69.2, 76.4, 59.2, 76.4),
    ("agglomerative", "attack"): (83.9, 82.4, 83.4, 65.7, 74.2, 53.4, 73.4),
    ("agglomerative", "certified"): (82.2, 80.9, 81.6, 62.9, 71.7, 49.8, 71.2),
    ("agglomerative", "one encoding"): (65.6, 50.0, 62.7, 35.4, 36.6, 25.2, 45.9),
    **{("permutation", each): (93.2, 86.5, 86.8, 75.8, 83.5, 62.8, 81.4) for each in ("clean", "attack", "certified")},
}
