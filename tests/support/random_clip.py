"""A small model of CLIP's design with random weights."""

import json


def save_random_clip(folder):
    import transformers

    transformers.set_seed(0)
    tower = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.CLIPConfig(
        text_config=tower | {"num_hidden_layers": 1},
        vision_config=tower | {"num_hidden_layers": 2, "image_size": 32, "patch_size": 8},
        projection_dim=12,
    )
    model = transformers.CLIPModel(config).eval()
    model.save_pretrained(folder)
    preprocessing = {"crop_size": 32, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return model
