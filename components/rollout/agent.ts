import type { KubeObject, ObjectOf } from "../kube/objects";

/** What must be on a machine before an agent can run there. */
export interface HostNeeds {
  readonly executables: readonly string[];
  /** Each kernel module, with a path that exists once it is loaded or built in. */
  readonly modules: Readonly<Record<string, string>>;
}

/** Something that runs on every node, described as data. Nothing outside an agent's folder knows more of it than this. */
export interface Agent {
  readonly name: string;
  /** The stack's section for it. */
  readonly section: string;
  /** The settings behind the DaemonSet, as words. The cluster keeps them, so that a later run can say what changes. */
  readonly settings: Readonly<Record<string, string>>;
  readonly daemonSet: ObjectOf<"DaemonSet">;
  /** What the DaemonSet needs, by a name that never changes: it is part of the resource's name. */
  readonly objects: Readonly<Record<string, KubeObject>>;
  /** The template is one that someone else wrote, and must be applied exactly as it is. */
  readonly adopted?: boolean;
  readonly hostNeeds?: HostNeeds;
  /** What the network between the nodes must let through, in words. */
  readonly transport?: string;
}
