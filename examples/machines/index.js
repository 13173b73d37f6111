// Workers that the same program creates. `create-machine` stands for your cloud's or hypervisor's provider: it returns
// once the machine's SSH server answers, and prints its address and host key as JSON.
const { local } = require("@pulumi/command");
const pulumi = require("@pulumi/pulumi");
const { NodeJoin } = require("pulumi-weft");

const fetchKey = { create: "cat ~/.ssh/id_ed25519", logging: "none" };
const key = new local.Command("login-key", fetchKey, { additionalSecretOutputs: ["stdout"] });

function worker(name) {
  const machine = new local.Command(name, { create: `create-machine ${name}` });
  const { address, hostKey } = pulumi.jsonParse(machine.stdout);
  return [name, { address, nodeIp: address, ssh: { hostKey } }];
}

new NodeJoin("workers", {
  hosts: Object.fromEntries(["w3"].map(worker)),
  ssh: { user: "ops", privateKey: key.stdout },
});
