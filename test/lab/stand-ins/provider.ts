// What the stand-in providers have in common.
import { isDeepStrictEqual } from "node:util";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as messages from "@pulumi/pulumi/proto/provider_pb";
import { type Handlers, serve } from "./serve";

type Properties = Record<string, unknown>;

/** How the engine writes a string that is not known yet. */
export const unknown = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export const changedKeys = (olds: Properties, news: Properties) =>
  Object.keys({ ...olds, ...news }).filter((key) => !isDeepStrictEqual(olds[key], news[key]));

export function describeChanges(
  olds: Properties,
  news: Properties,
  changed: string[],
  replaces: (key: string) => boolean,
) {
  const { DiffChanges } = messages.DiffResponse;
  const { Kind } = messages.PropertyDiff;
  const response = new messages.DiffResponse().setHasdetaileddiff(true).setDiffsList(changed);
  for (const key of changed) {
    const [update, replace] = !(key in olds)
      ? [Kind.ADD, Kind.ADD_REPLACE]
      : !(key in news)
        ? [Kind.DELETE, Kind.DELETE_REPLACE]
        : [Kind.UPDATE, Kind.UPDATE_REPLACE];
    response.getDetaileddiffMap().set(key, new messages.PropertyDiff().setKind(replaces(key) ? replace : update));
  }
  return response.setChanges(changed.length > 0 ? DiffChanges.DIFF_SOME : DiffChanges.DIFF_NONE);
}

/** Serves a provider that has no settings, and whose resources live only in the state. */
export function serveProvider(version: string, handlers: Handlers) {
  serve(ResourceProviderService, {
    getPluginInfo: () => new PluginInfo().setVersion(version),
    // Declining secrets makes the engine unwrap them, and wrap the outputs of the same name again.
    configure: () => new messages.ConfigureResponse().setAcceptsecrets(false).setSupportspreview(true),
    check: (request: messages.CheckRequest) => new messages.CheckResponse().setInputs(request.getNews()),
    read: (request: messages.ReadRequest) =>
      new messages.ReadResponse()
        .setId(request.getId())
        .setProperties(request.getProperties())
        .setInputs(request.getInputs()),
    ...handlers,
  });
}
