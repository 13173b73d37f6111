// The probe's Services and its NetworkPolicy, and the Services that every cluster has.
import type { V1Service } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { temporaryQuery } from "../nodes/temporary-objects";
import { labels, systemNamespace } from "../names";
import { asBlocked, ProbeBlocked } from "./blocked";
import { networkPolicy, type ProbeRun, service, type ServiceRole } from "./objects";

/** Selects the cluster's DNS in kube-system: its Service, and its pods. */
export const dnsQuery = { labelSelector: "k8s-app=kube-dns" };

export interface ExistingServices {
  readonly older: V1Service;
  readonly local: V1Service;
  readonly api: V1Service;
  readonly hasDns: boolean;
}

export class ProbeServices {
  /** What a quota, an admission rule or RBAC forbids, with the API's reason. */
  readonly refusals = new Map<"NodePorts" | "NetworkPolicies", string>();
  private existing: Promise<ExistingServices> | undefined;
  private latest: V1Service | undefined;

  constructor(
    private readonly api: Api,
    private readonly run: ProbeRun,
  ) {}

  /** Creates the Services and the NetworkPolicy that exist before a change, unless an earlier step has. */
  setUp(): Promise<ExistingServices> {
    return (this.existing ??= this.createMissing().catch((error: unknown) => {
      this.existing = undefined;
      throw error;
    }));
  }

  /** Rules for an older Service stay in the kernel whatever becomes of the proxy. Only a new one shows that it works. */
  async renew(): Promise<V1Service> {
    if (this.latest) await this.api.delete(this.pathOf(this.latest));
    return (this.latest = await this.createService("new"));
  }

  /** Points the Service at another port of its endpoints. */
  async change(newService: V1Service, targetPort: number): Promise<void> {
    const changed = newService.spec?.ports?.map((port) => ({ ...port, targetPort }));
    await this.api.merge(this.pathOf(newService), { spec: { ports: changed } });
  }

  private pathOf({ metadata }: V1Service): string {
    return paths.services(this.run.namespace, metadata?.name);
  }

  private async createMissing(): Promise<ExistingServices> {
    const [{ items }, api, dns] = await Promise.all([
      this.api.list<V1Service>(paths.services(this.run.namespace), temporaryQuery(this.run)),
      this.api.get<V1Service>(paths.services("default", "kubernetes")),
      this.api.list<V1Service>(paths.services(systemNamespace), dnsQuery),
    ]);
    const made = (role: ServiceRole): V1Service | undefined =>
      items.find(({ metadata }) => metadata?.labels?.[labels.probe] === role);
    this.latest ??= made("new");
    if (items.length === 0) {
      const policy = networkPolicy(this.run);
      const path = paths.networkPolicies(this.run.namespace, policy.metadata?.name);
      await this.unlessRefused("NetworkPolicies", () => this.create(path, policy));
    }
    const older = made("older") ?? (await this.createService("older"));
    return { older, local: made("local") ?? (await this.createService("local")), api, hasDns: dns.items.length > 0 };
  }

  private async createService(role: ServiceRole): Promise<V1Service> {
    const create = (hasNodePort: boolean): Promise<V1Service> => {
      const wanted = service(this.run, role, hasNodePort);
      return this.create(this.pathOf(wanted), wanted);
    };
    return (role === "older" ? undefined : await this.unlessRefused("NodePorts", () => create(true))) ?? create(false);
  }

  private async unlessRefused<T>(
    what: "NodePorts" | "NetworkPolicies",
    make: () => Promise<T>,
  ): Promise<T | undefined> {
    try {
      return await make();
    } catch (error) {
      if (!(error instanceof ProbeBlocked)) throw error;
      this.refusals.set(what, error.reason);
      return undefined;
    }
  }

  private create<T extends object>(path: string, object: T): Promise<T> {
    return this.api.apply(path, object).catch((error: unknown) => {
      throw asBlocked(this.run.namespace, error);
    });
  }
}
