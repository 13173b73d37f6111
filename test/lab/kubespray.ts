import type { LabNode, Shape } from "./topology";

export async function layOutHost(_node: LabNode, _root: string, _shape: Shape) {}

export async function layOutCluster(_shape: Shape) {}
