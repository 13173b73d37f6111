// Where an image is pulled from: first its override applies, and then the registry.
import { nameOf, parseReference, type Reference, repositoryOf } from "../config/image-reference";
import type { ImagesSettings, Override } from "../config/images";

interface Location {
  /** The image as a plugin or another setting names it. */
  readonly wanted: Reference;
  /** The name that pods use. */
  readonly image: string;
  /** The image to copy to that name. */
  readonly source: string;
  readonly override: Override | undefined;
}

export function overridesOf(wanted: Reference, { overrides }: ImagesSettings): Override[] {
  return overrides.filter(({ from }) => repositoryOf(from) === repositoryOf(wanted));
}

export function isPin({ to }: Override): boolean {
  return (to.tag ?? to.digest) !== undefined;
}

/** A tag or a digest stands for one version, so it never applies to another. */
function overrideFor(wanted: Reference, settings: ImagesSettings): Override | undefined {
  const all = overridesOf(wanted, settings);
  const fits = (override: Override): boolean => !isPin(override) || override.to.tag === wanted.tag;
  return all.find(({ from }) => from.tag === wanted.tag && wanted.tag) ?? all.find((it) => !it.from.tag && fits(it));
}

/** The tag stays beside a digest. Runtimes ignore it there, and people and checks read the version from it. */
function overridden(wanted: Reference, override: Override): Reference {
  const { to } = override;
  return { ...to, tag: to.tag ?? wanted.tag, digest: isPin(override) ? to.digest : wanted.digest };
}

function mirrored(reference: Reference, { registry, overrides }: ImagesSettings): Reference {
  if (registry === undefined) return reference;
  const [host = "", ...folders] = registry.split("/");
  const repository = repositoryOf(reference);
  // An override may choose any path on the registry's host.
  const isChosen = reference.host === host && overrides.some(({ to }) => repositoryOf(to) === repository);
  if (isChosen || repository.startsWith(`${registry}/`)) return reference;
  return { ...reference, host, path: [...folders, reference.path].join("/") };
}

export function locate(image: string, settings: ImagesSettings): Location {
  const wanted = parseReference(image);
  const override = overrideFor(wanted, settings);
  const chosen = override ? overridden(wanted, override) : wanted;
  const placed = mirrored(chosen, settings);
  // Another tag is another build, and a copy of upstream's must not overwrite it.
  const isCopy = placed === chosen && chosen.tag === wanted.tag;
  return {
    wanted,
    // Even another spelling of the same name would restart pods.
    image: nameOf(placed) === nameOf(wanted) ? image : nameOf(placed),
    source: nameOf(isCopy ? { ...wanted, digest: chosen.digest } : chosen),
    override,
  };
}

export interface ImageUse extends Location {
  /** What runs the image, such as an agent's name. */
  readonly user: string;
  /** The image is of the version that a change replaces, and runs only to clean up after that version. */
  readonly isOutgoing: boolean;
}

/** Every image passes through here on its way into a plan, so this knows all that a stack needs, due or not. */
export class ImageCatalogue {
  readonly needs: ImageUse[] = [];

  constructor(readonly settings: ImagesSettings) {}

  /** Returns the name that pods must use for the image. */
  place(image: string, user: string, { isOutgoing = false } = {}): string {
    const location = locate(image, this.settings);
    this.needs.push({ ...location, user, isOutgoing });
    return location.image;
  }
}

/** For the balancer in front of the API, and any other proxy that Weft runs. */
export const haproxyImage = "docker.io/library/haproxy:3.2.19-alpine";
