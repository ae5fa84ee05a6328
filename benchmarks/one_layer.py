"""A BERT classifier of one layer, computed only where the classifier reads it: cheap enough for a sweep on a CPU."""

import torch
from torch import nn
from transformers.modeling_outputs import SequenceClassifierOutput


class OneLayer(nn.Module):
    """Gives the stock model's logits. With one query a text, no token needs its own key, value or feed-forward pass."""

    def __init__(self, stock):
        super().__init__()
        self.stock = stock

    def get_input_embeddings(self):
        return self.stock.get_input_embeddings()

    def forward(self, input_ids, attention_mask, labels=None, **_):
        bert = self.stock.bert
        (layer,) = bert.encoder.layer
        heads = layer.attention.self
        shape = heads.num_attention_heads, heads.attention_head_size
        tokens = bert.embeddings(input_ids)
        first = tokens[:, 0]
        # The keys' bias adds the same to each token's score, which the softmax ignores.
        queries = torch.einsum(
            "bhd,hde->bhe", heads.query(first).unflatten(1, shape), heads.key.weight.unflatten(0, shape)
        )
        scores = (queries @ tokens.mT / shape[1] ** 0.5).masked_fill(attention_mask[:, None] == 0, -torch.inf)
        attention = heads.dropout(scores.softmax(2))
        values = torch.einsum("bhe,hde->bhd", attention @ tokens, heads.value.weight.unflatten(0, shape))
        values = values + attention.sum(2, keepdim=True) * heads.value.bias.view(shape)
        hidden = layer.feed_forward_chunk(layer.attention.output(values.flatten(1), first))
        logits = self.stock.classifier(self.stock.dropout(bert.pooler(hidden[:, None])))
        return SequenceClassifierOutput(None if labels is None else nn.functional.cross_entropy(logits, labels), logits)
