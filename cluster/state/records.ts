import type { V1ConfigMap } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { managedByWeft, systemNamespace } from "../names";

/** One kind of record that Weft keeps in the cluster: JSON under one key of a ConfigMap in kube-system. */
export class RecordStore<T> {
  /**
   * @param prefix The ConfigMap's name, which the agent's name completes if each agent has a record.
   * @param label A label that holds the agent's name, to list the records by.
   */
  constructor(
    private readonly prefix: string,
    private readonly key: string,
    private readonly label?: string,
  ) {}

  /** The records among these ConfigMaps, by agent. */
  allIn(configMaps: readonly V1ConfigMap[]): Map<string, T> {
    const records = configMaps.flatMap(({ metadata: { namespace = systemNamespace, name = "" } = {}, data }) => {
      const json = namespace === systemNamespace && name.startsWith(this.prefix) ? data?.[this.key] : undefined;
      return json === undefined ? [] : [[name.slice(this.prefix.length), JSON.parse(json) as T] as const];
    });
    return new Map(records);
  }

  findIn(configMaps: readonly V1ConfigMap[], agent = ""): T | undefined {
    return this.allIn(configMaps.filter(({ metadata }) => metadata?.name === this.prefix + agent)).get(agent);
  }

  async read(api: Api, agent = ""): Promise<T | undefined> {
    const stored = await api.find<V1ConfigMap>(this.pathFor(agent));
    return stored && this.findIn([stored], agent);
  }

  toConfigMap(record: T, agent = ""): V1ConfigMap {
    const labels = { ...managedByWeft, ...(this.label && { [this.label]: agent }) };
    const metadata = { namespace: systemNamespace, name: this.prefix + agent, labels };
    return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { [this.key]: JSON.stringify(record) } };
  }

  async save(api: Api, record: T, agent = ""): Promise<void> {
    await api.apply(this.pathFor(agent), this.toConfigMap(record, agent));
  }

  delete(api: Api, agent = ""): Promise<void> {
    return api.delete(this.pathFor(agent));
  }

  pathFor(agent: string): string {
    return paths.configMaps(systemNamespace, this.prefix + agent);
  }
}
