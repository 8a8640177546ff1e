"""The Llama-family decoder: its shape, arithmetic, sharding, sampling, tokenizer and Hugging Face form."""
