// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor, RoleTarget, toJson } from '../base.js';
import type { Props, Resource, ToJson } from '../base.js';
import type * as types from './types.js';

export {
  type BackupScheduleReference,
  toJson_BackupScheduleReference,
  type BootstrapFromBackup,
  toJson_BootstrapFromBackup,
  type BotModuleSpec,
  toJson_BotModuleSpec,
  type BotModuleStatus,
  toJson_BotModuleStatus,
  type Condition,
  toJson_Condition,
  type DataSource,
  toJson_DataSource,
  type ExecAction,
  toJson_ExecAction,
  type GrpcAction,
  toJson_GrpcAction,
  type HttpGetAction,
  toJson_HttpGetAction,
  type HttpHeader,
  toJson_HttpHeader,
  type LabelRequirement,
  toJson_LabelRequirement,
  type LabelSelector,
  toJson_LabelSelector,
  type PersistentVolumeClaimSpec,
  toJson_PersistentVolumeClaimSpec,
  type Probe,
  toJson_Probe,
  type ResourceRequirements,
  toJson_ResourceRequirements,
  type S3StoreReference,
  toJson_S3StoreReference,
  type SecretReference,
  toJson_SecretReference,
  type TcpSocketAction,
  toJson_TcpSocketAction,
} from './types.js';

export type BotModuleProps = Props<types.BotModuleSpec>;
export const toJson_BotModuleProps: ToJson<BotModuleProps> = toJson;
export type BotModuleResource = Resource<types.BotModuleSpec, types.BotModuleStatus>;
export type BotModuleStatusCondition = types.Condition;

/** One module of a bot: its pods, configuration and volume. Emits `kind: BotModule`. */
export class BotModule extends constructFor<types.BotModuleSpec>('eevee.bot/v1', 'BotModule') {}

export const details = {
  name: 'BotModule',
  plural: 'botmodules',
  group: 'eevee.bot',
  version: 'v1',
  scope: 'Namespaced',
  shortName: 'botmodule',
};

export class ApiResource extends RoleTarget {
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}
