// Changes the version of an adopted Calico. Across 3.33 that takes other images and commands, and one more container.
import { posix } from "node:path";
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { commandLineOf } from "../../../cluster/command-line";
import { containersIn } from "../../../cluster/state/daemon-set";
import { listOf } from "../../../cluster/wording";
import type { Template } from "../../core/adoption/template";
import { settingPath } from "../../core/config/diagnostics";
import { nameOf, parseReference } from "../../core/config/image-reference";
import type { PlanContext } from "../../core/plan/context";
import { asRoot, combined, combinedImage, isCombined, pluginsImage, pluginStaging, upstreamImage } from "../programs";
import { controllersName, typhaName } from "../rbac";
import { installerIn, nodeIn } from "./template";

/** A container of one of Calico's images. */
interface Member {
  readonly container: V1Container;
  readonly pod: V1PodSpec;
}

/** A sidecar is Calico's only if its image has Calico's tag or name. */
function membersOf(template: Template): Member[] {
  const { tag } = parseReference(nodeIn(template).image ?? "");
  const isCalicos = ({ image = "" }: V1Container): boolean =>
    parseReference(image).tag === tag || /(^|\/)calico[/-]/.test(parseReference(image).path);
  return [template.daemonSet, ...template.deployments].flatMap(({ spec }) => {
    const pod = spec?.template.spec;
    return pod
      ? containersIn(spec.template)
          .filter(isCalicos)
          .map((container) => ({ container, pod }))
      : [];
  });
}

/** A mirror that has the installer's image as `…/cni` or `…-cni` is taken to have the new ones beside it. */
function besideInstaller(installer: string, name: string, version: string): string {
  const reference = parseReference(installer);
  const path = reference.path.replace(/(?<=^|[/_-])cni$/, name);
  return path === reference.path
    ? upstreamImage(name, version)
    : nameOf({ ...reference, path, tag: version, digest: undefined });
}

/** Gives 3.33's form of an earlier command line, if Weft knows one. An empty line stands for the image's own. */
type Translation = (words: readonly string[]) => string[] | undefined;

function withoutFolder([program = "", ...rest]: readonly string[]): string {
  return [posix.basename(program), ...rest].join(" ");
}

const forNode: Translation = (words) => {
  const [program = "", ...flags] = words.map((word) => word.replace(/^--?/, "--"));
  // The image keeps its shell and its start script.
  if (!words.some((word) => /(^|[\s/])calico-node($|\s)/.test(word))) return [...words];
  if (posix.basename(program) !== "calico-node") return undefined;
  const verb = flags.find((flag) => ["--init", "--shutdown"].includes(flag));
  const rest = flags.filter((flag) => flag !== verb);
  const known = verb === "--init" ? /^--best-effort$/ : /^--((felix|bird6?)-(ready|live)|threshold-time=\w+)$/;
  return rest.every((flag) => known.test(flag)) ? combined.node(verb?.slice(2) ?? "health", ...rest) : undefined;
};

function byTable(table: Readonly<Record<string, readonly string[]>>): Translation {
  return (words) => new Map(Object.entries(table)).get(withoutFolder(words))?.slice();
}

const forCni = byTable({
  "": combined.install,
  install: combined.install,
  "calico-ipam -upgrade": combined.upgradeIpam,
});

const forDeployments = new Map([
  [
    controllersName,
    byTable({
      "": combined.controllers,
      "check-status -r": combined.controllersCheck("readiness"),
      "check-status -l": combined.controllersCheck("liveness"),
    }),
  ],
  [typhaName, byTable({ "": combined.typha })],
]);

/** The combined program is many times the size of those that it replaces, and slower to start. */
const leastProbeSeconds = 10;

/** Rewrites the container's command, probes and hooks. Returns those that it cannot. */
function translate(container: V1Container, translation: Translation): string[] {
  const { startupProbe, readinessProbe, livenessProbe, lifecycle } = container;
  const probes = [startupProbe, readinessProbe, livenessProbe].filter((probe) => probe?.exec !== undefined);
  const unknown: string[] = [];
  const translated = (words: readonly string[]): string[] => {
    const result = translation(words);
    if (!result) unknown.push(`\`${words.join(" ")}\` in container ${container.name}`);
    return result ?? [...words];
  };
  const command = translated(commandLineOf(container));
  if (command.join(" ") !== commandLineOf(container).join(" ")) {
    container.command = command;
    delete container.args;
  }
  for (const { exec } of [...probes, lifecycle?.postStart, lifecycle?.preStop].flatMap((each) => each ?? [])) {
    if (exec?.command) exec.command = translated(exec.command);
  }
  for (const probe of probes) if (probe) probe.timeoutSeconds = Math.max(probe.timeoutSeconds ?? 1, leastProbeSeconds);
  return unknown;
}

/** The earlier images' user. Its group is root's, by which it reads etcd's credentials. */
const deploymentUser = { runAsUser: 999, runAsGroup: 0 };

/** The combined image has another user, so the container names the one that it had, unless its pod does. */
function keepUser({ container, pod }: Member, user: typeof asRoot): void {
  const { runAsUser = user.runAsUser, runAsGroup = user.runAsGroup } = {
    ...pod.securityContext,
    ...container.securityContext,
  };
  container.securityContext = { ...container.securityContext, runAsUser, runAsGroup };
}

function addStaging(template: Template, image: string): void {
  const { pod } = template;
  const installer = installerIn(template);
  const { container, volume, mount } = pluginStaging(image);
  const { imagePullPolicy, resources } = installer;
  const before = pod.initContainers?.indexOf(installer) ?? -1;
  pod.initContainers = (pod.initContainers ?? []).toSpliced(before < 0 ? Infinity : before, 0, {
    ...container,
    ...(imagePullPolicy && { imagePullPolicy }),
    ...(resources && { resources }),
  });
  pod.volumes = [...(pod.volumes ?? []), volume];
  installer.volumeMounts = [...(installer.volumeMounts ?? []), mount];
}

/** The images that an upgrade across 3.33 brings in, for the preview. */
export function newImages(template: Template, from: string, version: string): string[] {
  const { image = "" } = installerIn(template);
  const isAcross = !isCombined(from) && isCombined(version);
  return isAcross ? [combinedImage, pluginsImage].map((name) => besideInstaller(image, name, version)) : [];
}

/** Returns what has no known form in 3.33. */
function combine(template: Template, members: readonly Member[], version: string): string[] {
  const [node, installer = ""] = [nodeIn(template).image, installerIn(template).image];
  const unknown = members.flatMap((member) => {
    const { container, pod } = member;
    if (container.image === node) return translate(container, forNode);
    const isCni = pod === template.pod && container.image === installer;
    const translation = isCni ? forCni : forDeployments.get(container.name);
    if (!translation) return [`the image ${container.image ?? ""} of container ${container.name}`];
    container.image = besideInstaller(installer, combinedImage, version);
    keepUser(member, isCni ? asRoot : deploymentUser);
    return translate(container, translation);
  });
  addStaging(template, besideInstaller(installer, pluginsImage, version));
  return unknown;
}

/** Each image keeps its repository, if the version has that image. */
export function setVersion(template: Template, from: string, version: string, { diagnostics }: PlanContext): void {
  const refuse = (reason: string, stay: string): void =>
    diagnostics.refuse({
      path: settingPath("network", "version"),
      value: version,
      reason,
      remedy: `Stay on ${stay}. Or change the DaemonSet and the Deployments yourself, and have Weft adopt them again: see docs/reference/adoption.md#later-changes.`,
    });
  const members = membersOf(template);
  if (isCombined(from) && !isCombined(version)) {
    refuse(`The adopted template has the images and commands of ${from}, which no Calico before 3.33 has.`, "3.33");
  } else if (!isCombined(from) && isCombined(version)) {
    const unknown = combine(template, members, version);
    if (unknown.length > 0) {
      refuse(
        `Calico 3.33 has other images and commands, and Weft knows nothing to replace ${listOf(unknown)}.`,
        "3.32",
      );
    }
  }
  for (const { container } of members) {
    container.image = nameOf({ ...parseReference(container.image ?? ""), tag: version, digest: undefined });
  }
}
