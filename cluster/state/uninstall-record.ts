// All that it takes to finish uninstalling a plugin once its DaemonSets, and perhaps its settings, are gone.
// Clusters hold this format.
import { RecordStore } from "./records";

export interface Account {
  readonly namespace: string;
  readonly name: string;
}

export interface UninstallRecord {
  readonly plugin: string;
  /** The API comes first. At `hosts`, the Nodes that have yet to be cleaned carry a mark. */
  readonly stage: "objects" | "hosts";
  /** Whatever is labelled with one of these goes. */
  readonly agents: readonly string[];
  /** The API paths of objects that go if they are Weft's, though they may lack that label. */
  readonly written: readonly string[];
  /** The API paths of objects that came with an adopted agent. */
  readonly originals: readonly string[];
  /** The service accounts of an adopted plugin. Unset for one that Weft installed. */
  readonly accounts?: readonly Account[] | undefined;
  /** Each goes if it holds nothing else. */
  readonly namespaces: readonly string[];
  /** How the keys of its annotations on Nodes begin. */
  readonly nodeAnnotations: readonly string[];
  /** The arguments of the script that cleans a host. They are not kept on the Nodes, to which agents may write. */
  readonly traces: readonly string[];
}

export const uninstallRecord = new RecordStore<UninstallRecord>("weft-uninstall", "removal.json");
