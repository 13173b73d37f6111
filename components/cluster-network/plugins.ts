import { calico } from "../calico";
import { canal } from "../canal";
import { contiv } from "../contiv";
import { external } from "../external";
import { flannel } from "../flannel";
import { choiceAmong } from "../core/plugin";

export const plugins = [flannel, calico, canal, contiv, external];

export const networkSchema = choiceAmong(plugins);
