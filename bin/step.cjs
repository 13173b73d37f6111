// Pulumi's state holds this file's path, as the command that releases a cluster. It must not move.
require("tsx/cjs");
require("../cluster/steps/main.ts");
