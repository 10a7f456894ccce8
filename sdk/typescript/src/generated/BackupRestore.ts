// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor, RoleTarget, toJson } from '../base.js';
import type { Props, Resource, ToJson } from '../base.js';
import type * as types from './types.js';

export {
  type BackupRestoreSpec,
  toJson_BackupRestoreSpec,
  type BackupRestoreStatus,
  toJson_BackupRestoreStatus,
  type BotModuleReference,
  toJson_BotModuleReference,
  type Condition,
  toJson_Condition,
  type S3StoreReference,
  toJson_S3StoreReference,
} from './types.js';

export type BackupRestoreProps = Props<types.BackupRestoreSpec>;
export const toJson_BackupRestoreProps: ToJson<BackupRestoreProps> = toJson;
export type BackupRestoreResource = Resource<types.BackupRestoreSpec, types.BackupRestoreStatus>;
export type BackupRestoreStatusCondition = types.Condition;

/** Restores a module's volume from a backup, once. Emits `kind: BackupRestore`. */
export class BackupRestore extends constructFor<types.BackupRestoreSpec>('eevee.bot/v1', 'BackupRestore') {}

export const details = {
  name: 'BackupRestore',
  plural: 'backuprestores',
  group: 'eevee.bot',
  version: 'v1',
  scope: 'Namespaced',
  shortName: 'backuprestore',
};

export class ApiResource extends RoleTarget {
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}
