// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor, RoleTarget, toJson } from '../base.js';
import type { Props, Resource, ToJson } from '../base.js';
import type * as types from './types.js';

export {
  type BackupScheduleSpec,
  toJson_BackupScheduleSpec,
  type BackupScheduleStatus,
  toJson_BackupScheduleStatus,
  type Condition,
  toJson_Condition,
  type S3StoreReference,
  toJson_S3StoreReference,
} from './types.js';

export type BackupScheduleProps = Props<types.BackupScheduleSpec>;
export const toJson_BackupScheduleProps: ToJson<BackupScheduleProps> = toJson;
export type BackupScheduleResource = Resource<types.BackupScheduleSpec, types.BackupScheduleStatus>;
export type BackupScheduleStatusCondition = types.Condition;

/** Backs up the volume of each botmodule that names it. Emits `kind: BackupSchedule`. */
export class BackupSchedule extends constructFor<types.BackupScheduleSpec>('eevee.bot/v1', 'BackupSchedule') {}

export const details = {
  name: 'BackupSchedule',
  plural: 'backupschedules',
  group: 'eevee.bot',
  version: 'v1',
  scope: 'Namespaced',
  shortName: 'backupschedule',
};

export class ApiResource extends RoleTarget {
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}
