// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor, RoleTarget, toJson } from '../base.js';
import type { Props, Resource, ToJson } from '../base.js';
import type * as types from './types.js';

export {
  type Condition,
  toJson_Condition,
  type IpcConfigSpec,
  toJson_IpcConfigSpec,
  type IpcConfigStatus,
  toJson_IpcConfigStatus,
  type ManagedNatsConfig,
  toJson_ManagedNatsConfig,
  type NatsConfig,
  toJson_NatsConfig,
  type NatsTokenConfig,
  toJson_NatsTokenConfig,
  type ResourceRequirements,
  toJson_ResourceRequirements,
  type SecretKeyRef,
  toJson_SecretKeyRef,
  type SecretReference,
  toJson_SecretReference,
} from './types.js';

export type IpcConfigProps = Props<types.IpcConfigSpec>;
export const toJson_IpcConfigProps: ToJson<IpcConfigProps> = toJson;
export type IpcConfigResource = Resource<types.IpcConfigSpec, types.IpcConfigStatus>;
export type IpcConfigStatusCondition = types.Condition;

/** How modules reach each other: a NATS server and its token. Emits `kind: IpcConfig`. */
export class IpcConfig extends constructFor<types.IpcConfigSpec>('eevee.bot/v1', 'IpcConfig') {}

export const details = {
  name: 'IpcConfig',
  plural: 'ipcconfigs',
  group: 'eevee.bot',
  version: 'v1',
  scope: 'Namespaced',
  shortName: 'ipcconfig',
};

export class ApiResource extends RoleTarget {
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}
