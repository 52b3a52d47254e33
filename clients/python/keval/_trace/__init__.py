"""From a PyTorch reference to a definition. Nothing here is imported until one is given.

`example` names the tensors, `graph` traces the reference over `sizes`, `aten` spells each op,
`steps` tidies the text, and `definition` puts them together. `kernel` calls the function under
test, once `agreement` has seen that the definition says what the reference does.
"""
