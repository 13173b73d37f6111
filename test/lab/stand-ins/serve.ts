import {
  Server,
  ServerCredentials,
  type ServiceDefinition,
  status,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";

export type Handlers = Record<string, (request: never) => unknown>;

/** Serves a Pulumi plugin: the engine reads the port from the first line of output. */
export function serve(service: ServiceDefinition, handlers: Handlers) {
  const methods: UntypedServiceImplementation = {};
  for (const [name, handle] of Object.entries(handlers)) {
    methods[name] = (call: { request: unknown }, reply: (error: object | null, response?: unknown) => void) => {
      Promise.resolve(call.request as never)
        .then(handle)
        .then(
          (response) => reply(null, response),
          (error: unknown) => reply({ code: status.UNKNOWN, details: (error as Error).message }),
        );
    };
  }
  const server = new Server({ "grpc.max_receive_message_length": -1 });
  server.addService(service, methods);
  server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error, port) => {
    if (error) throw error;
    console.log(port);
  });
  // A plugin does not outlive an engine that was killed.
  const engine = process.ppid;
  setInterval(() => process.ppid !== engine && process.exit(1), 100);
}

export const engineAddress = process.argv.slice(2).findLast((argument) => /^[\d.]+:\d+$/.test(argument)) ?? "";
