"""A small PyTorch training loop, with a range around each step."""

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10))
model = model.cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
inputs, labels = torch.randn(4096, 512), torch.randint(10, (4096,))
losses = []
for _ in range(10):
    with torch.cuda.nvtx.range("step"):
        loss = torch.nn.functional.cross_entropy(model(inputs.cuda()), labels.cuda())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
print("PASS" if losses[-1] < losses[0] else "FAIL")
