import { choiceAmong } from "../core/contract/plugin";
import { external } from "../external";
import * as components from "./plugins";

export const plugins = [...Object.values(components).map(({ plugin }) => plugin), external];

/** Parses `weft:network`, and the new plugin of a migration. */
export const networkSchema = choiceAmong(plugins);
