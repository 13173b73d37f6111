import { locate, type Location } from "./image-location";
import type { ImagesSettings } from "../config/images";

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
